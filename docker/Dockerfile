# From the repository's root:
#   docker build -f docker/Dockerfile -t tensord .
#   docker run -p 50051:50051 tensord
ARG BASE=debian:trixie-slim

FROM ${BASE} AS build
COPY scripts/packages/build.txt /packages/
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive \
        xargs --arg-file=/packages/build.txt apt-get install --yes --no-install-recommends
COPY . /src
RUN CCACHE_DISABLE=1 /src/scripts/bundle /files

FROM ${BASE}
COPY --from=build /files/packages /usr/share/doc/tensord/packages
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive xargs --arg-file=/usr/share/doc/tensord/packages \
        apt-get install --yes --no-install-recommends \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /files/usr /usr
LABEL org.opencontainers.image.licenses=Apache-2.0
USER 65532:65532
ENV TENSORD_LISTEN=0.0.0.0:50051 TENSORD_HTTP_LISTEN=0.0.0.0:8000
EXPOSE 50051 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=5s CMD ["tensorctl", "health"]
ENTRYPOINT ["tensord"]
