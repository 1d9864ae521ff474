"""Answer over HTTP. From the outside in: server, gate, app, service, a contract, batcher."""
