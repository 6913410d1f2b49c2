{{- $live := lookup "v1" "Secret" .Release.Namespace "vault-password" }}
apiVersion: v1
kind: Secret
metadata:
  name: vault-password
data:
  {{- if $live }}
  password: {{ $live.data.password }}
  {{- else }}
  password: {{ randAlphaNum 24 | b64enc }}
  {{- end }}
