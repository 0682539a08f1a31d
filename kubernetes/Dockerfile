# From the root of the checkout: make dist && docker build -f kubernetes/Dockerfile -t dotprof .
FROM scratch AS tarball
ARG TARGETARCH
ADD build/dist/dotprof-*-linux-${TARGETARCH:-amd64}.tar.gz /

FROM scratch
ARG TARGETARCH
# CA certificates, time zones, two users, /tmp and the state folder.
ADD build/static/${TARGETARCH:-amd64}/image-base.tar /
COPY --from=tarball /dotprof-*/dotprof /usr/bin/dotprof
COPY --from=tarball /dotprof-*/LICENSE /dotprof-*/NOTICE /usr/share/doc/dotprof/
COPY --from=tarball /dotprof-*/licenses /usr/share/doc/dotprof/licenses
ENV PATH=/usr/bin LANG=C.UTF-8 DOTPROF_STATE_DIR=/var/lib/dotprof
# The user `app` of Microsoft's .NET images. A sidecar must run as the application's user.
USER 1654:1654
ENTRYPOINT ["dotprof"]
CMD ["daemon"]
