# From the root of the checkout: docker build -f kubernetes/Dockerfile -t dotprof .
FROM debian:bookworm-slim AS build
RUN apt-get update && apt-get install --yes --no-install-recommends make
WORKDIR /source
COPY . .
RUN make deb

FROM debian:bookworm-slim
COPY --from=build /source/build/deb/dotprof_*.deb /tmp/dotprof.deb
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates systemd-standalone-sysusers /tmp/dotprof.deb \
    && rm -rf /tmp/dotprof.deb /var/lib/apt/lists/* \
    && install -d -o 1654 -g 1654 /var/lib/dotprof
ENV DOTPROF_STATE_DIR=/var/lib/dotprof
# The user `app` of Microsoft's .NET images. A sidecar must run as the application's user.
USER 1654:1654
ENTRYPOINT ["dotprof"]
CMD ["daemon"]
