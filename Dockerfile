# An image that runs `cbhf`. docs/guides/deploy.md shows how to use it.

FROM rust:1-slim-bookworm AS rust

FROM python:3.12-bookworm AS build
COPY --from=rust /usr/local/cargo /usr/local/cargo
COPY --from=rust /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH
# Add "text" for --embed.
ARG EXTRAS=serve,postgres,llm
WORKDIR /source
COPY pyproject.toml Cargo.toml Cargo.lock README.md LICENSE ./
COPY rust rust
COPY python python
RUN python -m venv /opt/cbhf && /opt/cbhf/bin/pip install --no-cache-dir ".[$EXTRAS]"

FROM python:3.12-slim-bookworm
COPY --from=build /opt/cbhf /opt/cbhf
ENV PATH=/opt/cbhf/bin:$PATH
# The home folder holds a SQLite store, and any embedding model that is downloaded.
RUN useradd --create-home --home-dir /data --uid 10001 cbhf
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python", "-c", \
    "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8000/ready')"]
ENTRYPOINT ["cbhf"]
CMD ["serve", "router.db", "--host", "0.0.0.0"]
