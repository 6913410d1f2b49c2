release: first
size: small
