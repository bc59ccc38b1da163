# From the repository's root: docker build --file deploy/Dockerfile --tag casework .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo build --release --locked --package casework \
    && install -D target/release/casework /out/casework \
    && mkdir /out/data

# glibc, libgcc and the certificate authorities, with no shell and no package manager.
FROM gcr.io/distroless/cc-debian12:nonroot
LABEL org.opencontainers.image.title="Casework" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /out/casework /usr/local/bin/casework
COPY --from=build --chown=65532:65532 /out/data /data
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENV CASEWORK_DATA=/data
EXPOSE 7470 7471 7472 7480
ENTRYPOINT ["/usr/local/bin/casework"]
CMD ["--help"]
