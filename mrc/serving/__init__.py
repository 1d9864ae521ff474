"""Answer over HTTP. A request passes through server, gate, app, service, contract and batcher."""
