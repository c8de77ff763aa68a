# The command line, set to run `deltasync serve`. See docs/serve.md.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o deltasync ./cmd/cli

# It has CA certificates, time zones, and a writable /tmp, which a sort needs.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /src/deltasync /usr/local/bin/deltasync
# Kubernetes can only tell that a user is not root from its number.
USER 65532:65532
ENTRYPOINT ["deltasync"]
CMD ["serve"]
