//! The gateway: REST, MCP, gRPC-Web and the console, as a client of the executor.
