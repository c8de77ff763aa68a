package awsconfig

import (
	"context"
	"net"
	"net/http"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
)

const defaultTimeout = 30 * time.Second

// HTTPClient keeps enough connections open for 64 requests at once to S3, with
// room for the catalog where one endpoint serves both.
func HTTPClient() *awshttp.BuildableClient { return httpClient(defaultTimeout) }

func httpClient(timeout time.Duration) *awshttp.BuildableClient {
	dialer := &net.Dialer{Timeout: 3100 * time.Millisecond}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return timedConn{conn, timeout}, nil
	}
	return awshttp.NewBuildableClient().
		WithTransportOptions(func(transport *http.Transport) {
			transport.DialContext = dial
			transport.MaxIdleConns = 512
			transport.MaxIdleConnsPerHost = 128
			transport.TLSHandshakeTimeout = 5 * time.Second
			transport.ResponseHeaderTimeout = timeout
			transport.WriteBufferSize = 32 << 10 // a usual manifest in one write
		}).
		WithReadTimeout(0)
}

// timedConn fails when no byte has moved either way for the timeout. The SDK's own read
// timeout ignores writes, so it would end a slow upload, or a request on a connection
// that has been idle for nearly that long.
type timedConn struct {
	net.Conn
	timeout time.Duration
}

func (c timedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout)) // If it is closed, Read says so.
	return c.Conn.Read(p)
}

func (c timedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Write(p)
}
