{{- $ca := genCA "vault-ca" 36500 }}
{{- $server := genSignedCert "vault" nil (list "vault.kube-system.svc") 36500 $ca }}
apiVersion: v1
kind: Secret
metadata:
  name: vault-tls
type: kubernetes.io/tls
data:
  ca.crt: {{ $ca.Cert | b64enc }}
  tls.crt: {{ $server.Cert | b64enc }}
  tls.key: {{ $server.Key | b64enc }}
  token: {{ randAlphaNum 24 | b64enc }}
