# Temporal's worker needs glibc, so not Alpine.
FROM node:24.16.0-bookworm-slim AS build
WORKDIR /source
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build
RUN npm prune --omit=dev --ignore-scripts --no-audit --no-fund
# The worker's native library comes built for five platforms.
RUN find node_modules/@temporalio/core-bridge/releases -mindepth 1 -maxdepth 1 ! -name "$(uname -m)-unknown-linux-gnu" -exec rm -r {} +

FROM node:24.16.0-bookworm-slim
# Node has its own list of authorities, but that native library uses the system's, and this image has none.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
WORKDIR /opt/evenkeel
COPY --from=build /source/node_modules node_modules
COPY --from=build /source/dist dist
COPY --from=build /source/examples examples
COPY --from=build /source/sandbox/crds sandbox/crds
COPY --from=build /source/package.json /source/LICENSE ./
RUN ln -s /opt/evenkeel/dist/cli/main.js /usr/local/bin/evenkeel
# glibc would otherwise keep a heap for each of many threads, and hold on to large buffers that have been freed.
ENV MALLOC_ARENA_MAX=2 MALLOC_MMAP_THRESHOLD_=131072
ENV NODE_ENV=production EVENKEEL_HEALTH_PROBE_BIND_ADDRESS=:8081 EVENKEEL_METRICS_BIND_ADDRESS=:8080
# A number, so that Kubernetes can tell that it is not root. It owns no file here, and Evenkeel writes none.
USER 1000:1000
EXPOSE 8080 8081
ENTRYPOINT ["evenkeel"]
CMD ["run"]
