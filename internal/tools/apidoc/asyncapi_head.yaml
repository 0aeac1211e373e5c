asyncapi: 3.0.0
info:
  title: Devir
  version: "1"
  description: |
    Devir governs work that one AI agent delegates to another. This is its NATS interface, as Devir sees it:
    it receives commands and reads, and it sends pushes and stored events.

    A command is a CloudEvent, structured or binary, whose `id` is its idempotency key. Its reply comes once its
    event is on disk. A read is plain JSON. A push can be lost or duplicated, so only reads are authoritative.
defaultContentType: application/json
servers:
  callers:
    host: "{host}"
    protocol: nats
    description: For agents and people. Connect with the inbox prefix `_INBOX_<caller>`.
    variables:
      host:
        default: 127.0.0.1:4222
    security:
    - $ref: "#/components/securitySchemes/token"
  stream:
    host: "{host}"
    protocol: nats
    description: For auditors, who read the stream `DELEGATION` with a JetStream consumer.
    variables:
      host:
        default: 127.0.0.1:4222
    security:
    - $ref: "#/components/securitySchemes/replayToken"
components:
  securitySchemes:
    token:
      type: apiKey
      in: user
      description: A NATS token, `<caller>.<secret>`, from `devir token issue`. It may use only subjects that end in its own id.
    replayToken:
      type: apiKey
      in: user
      description: An auditor's NATS token, from `devir token issue --replay`. It reads the stream, and does nothing else.
  parameters:
    caller:
      description: The id of the person or agent whose token it is, `operator`, or `<worker>@<job>` for a job token.
    from:
      description: The requester's id.
    to:
      description: The worker's id, or `~` if the request names no known agent.
    service:
      description: The service whose term it is.
      enum: [policy-checker, capacity-tracker, approval-router, audit-writer]
