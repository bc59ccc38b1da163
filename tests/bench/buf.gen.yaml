# The Node stubs for the Casework drivers, as TypeScript that Node runs as it is.
version: v2
clean: true
plugins:
  - local: node_modules/.bin/protoc-gen-ts_proto
    out: stubs
    opt:
      - outputServices=grpc-js
      - enumsAsLiterals=true
      - importSuffix=.ts
      - outputJsonMethods=false
      - useDate=false
