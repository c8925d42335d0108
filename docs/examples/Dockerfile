# From the repository's root: docker build --file docs/examples/Dockerfile --tag tollgate .
FROM rust:1.95-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs /etc/ssl/certs
COPY --from=build /src/target/release/tollgate /usr/local/bin/
RUN install -d -o 65532 -g 65532 /data
USER 65532:65532
# Other machines are still refused until there is a password.
ENV TOLLGATE_BIND=0.0.0.0
EXPOSE 6390
ENTRYPOINT ["tollgate"]
CMD ["serve"]
