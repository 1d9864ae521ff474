"""Answer over HTTP. From the outside in: server, connection, gate, app, service, batcher."""
