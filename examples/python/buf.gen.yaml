version: v2
clean: true
inputs:
  - directory: ../../proto
plugins:
  - protoc_builtin: python
    protoc_path: python-grpc-tools-protoc
    out: gen
  - local: grpc_python_plugin
    out: gen
  - local: protoc-gen-mypy
    opt: quiet
    out: gen
  - local: protoc-gen-mypy_grpc
    opt: [only_async, quiet]
    out: gen
