# Build from the repository's root: docker build -f deploy/Dockerfile -t devir .

FROM golang:1.27-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# nats-server is built from the same go.mod, so it is the version that Devir was tested with.
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w" -o /out/ ./cmd/devir github.com/nats-io/nats-server/v2

FROM alpine:3.22
# openssl is for compose-setup.sh. A new volume takes its owner from the directory that it is mounted on.
RUN apk add --no-cache openssl \
 && adduser -D -H -u 65532 devir \
 && install -d -o devir -g devir -m 0700 /tls /data /data/nats-1 /data/nats-2 /data/nats-3 \
    /data/gateway /data/policy-checker /data/capacity-tracker /data/approval-router /data/audit-writer
COPY --from=build /out/ /usr/local/bin/
USER 65532:65532
EXPOSE 4222 8422
ENTRYPOINT ["devir"]
CMD ["--help"]
