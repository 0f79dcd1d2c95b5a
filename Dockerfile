# Both need Node 24 on the PATH, and the first needs npm and a shell.
ARG BUILD_IMAGE=docker.io/library/node:24-slim
ARG RUNTIME_IMAGE=docker.io/library/node:24-slim

# The bundle is plain JavaScript, so it is built natively, and an image for another architecture needs no emulator.
FROM --platform=$BUILDPLATFORM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts/build.js scripts/
COPY src src
RUN npm run build

# The bundle holds its dependencies, so no node_modules comes along.
FROM ${RUNTIME_IMAGE}
COPY --from=build /src/package.json /app/
COPY --from=build /src/dist /app/dist
USER 65532:65532
ENTRYPOINT ["node", "/app/dist/main.js"]
CMD ["run"]
