# On top of docker-compose.yml: the proxy speaks HTTPS, with your certificate.

services:
  proxy:
    environment:
      TLS: tls /run/secrets/certificate /run/secrets/key
    secrets:
      - {source: certificate, target: /run/secrets/certificate}
      - {source: key, target: /run/secrets/key}

secrets:
  certificate:
    file: ${TLS_CERTIFICATE:?name the certificate chain, in PEM}
  key:
    file: ${TLS_KEY:?name the private key, in PEM}
