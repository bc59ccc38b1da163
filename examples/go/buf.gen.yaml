version: v2
clean: true
inputs:
  - directory: ../../proto
managed:
  enabled: true
  override:
    - file_option: go_package_prefix
      value: example.com/expenses/gen
plugins:
  - local: protoc-gen-go
    opt: paths=source_relative
    out: gen
  - local: protoc-gen-go-grpc
    opt: paths=source_relative
    out: gen
