# From the repository's root: docker build -f deploy/Dockerfile -t hedgerow:0.3.0 .
# The first stage has a C++ compiler, and the second needs none.
FROM python:3.11-bookworm AS build
WORKDIR /source
COPY pyproject.toml setup.py README.md LICENSE ./
COPY engine engine
COPY proto proto
COPY service service
RUN python -m venv /opt/hedgerow && /opt/hedgerow/bin/pip install --no-cache-dir .

FROM python:3.11-slim-bookworm
COPY --from=build /opt/hedgerow /opt/hedgerow
ENV PATH=/opt/hedgerow/bin:$PATH
RUN useradd --uid 10001 --no-create-home hedgerow && install -d -o hedgerow /data

# The server refuses these addresses until it is given tokens, or --allow-unauthenticated.
ENV HEDGEROW_LISTEN=0.0.0.0:50051 \
    HEDGEROW_HTTP=0.0.0.0:8050 \
    HEDGEROW_STORE=/data
USER 10001
VOLUME /data
EXPOSE 50051 8050
HEALTHCHECK --interval=15s --start-period=10s \
    CMD ["python", "-c", "import socket; socket.create_connection(('127.0.0.1', 50051), 3)"]
ENTRYPOINT ["hedgerow"]
CMD ["serve"]
