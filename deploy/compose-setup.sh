#!/bin/sh
# Fills the volumes of compose.yaml. Running it again keeps the secrets, the certificates and the data.
set -eu
umask 077
nodes="nats-1 nats-2 nats-3"
services="policy-checker capacity-tracker approval-router audit-writer"

# certificate FOLDER NAME ARGS... writes NAME.pem and NAME-key.pem.
certificate() {
  file=$1/$2 name=$2
  shift 2
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 825 \
    -subj "/CN=devir $name" -out "$file.pem" -keyout "$file-key.pem" "$@"
}

# issue FOLDER NAME HOSTS signs a server's certificate.
issue() {
  certificate "$1" "$2" -CA /tmp/ca.pem -CAkey /tmp/ca-key.pem \
    -addext basicConstraints=critical,CA:FALSE -addext "subjectAltName=$3,DNS:localhost,IP:127.0.0.1"
}

# The authority's key stays in /tmp, and goes with this container. Its certificate comes last, to mark the set as whole.
if [ ! -f /tls/ca.pem ]; then
  certificate /tmp ca -addext keyUsage=critical,keyCertSign
  issue /tls nats DNS:nats-1,DNS:nats-2,DNS:nats-3
  for part in gateway $services; do
    issue "/data/$part" http "DNS:$part-a,DNS:$part-b"
  done
  cp /tmp/ca.pem /tls/ca.pem
fi

devir setup --data /data --nats-listen nats-1:4222,nats-2:4222,nats-3:4222 \
  --tls-cert /tls/nats.pem --tls-key /tls/nats-key.pem --tls-ca /tls/ca.pem >/dev/null
for node in $nodes; do
  cp "/data/$node.conf" "/data/$node/nats-server.conf"
done
