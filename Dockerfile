FROM rust:1.100-slim-trixie AS build
# librdkafka is compiled from source.
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        g++ make pkg-config libssl-dev zlib1g-dev libcurl4-openssl-dev \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo build --release --locked --bin slabscout && cp target/release/slabscout /slabscout

FROM debian:13.8-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libssl3t64 tzdata zlib1g \
    && rm -rf /var/lib/apt/lists/*
# A new volume takes the owner and the mode of the folder that it covers.
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin slabscout \
    && useradd --uid 10002 --no-create-home --shell /usr/sbin/nologin slabscout-signer \
    && install -d -o 10001 -m 700 /var/lib/slabscout \
    && install -d -o 10002 -m 700 /var/lib/slabscout-signer \
    && install -d -o 10002 -m 700 /var/lib/slabscout-demo \
    && install -d -o 10002 -m 755 /run/slabscout-signer
COPY --from=build /slabscout /usr/local/bin/slabscout
USER 10001:10001
WORKDIR /var/lib/slabscout
ENTRYPOINT ["slabscout"]
CMD ["run"]
