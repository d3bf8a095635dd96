package egress

import (
	"context"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
)

// forward sends one plain HTTP request over upstream. A transport of its own
// has no used connection, and only on those does it ever resend a request.
func forward(w http.ResponseWriter, r *http.Request, host string, upstream net.Conn) {
	relay := httputil.ReverseProxy{
		Transport: &http.Transport{
			DialContext:            func(context.Context, string, string) (net.Conn, error) { return upstream, nil },
			DisableKeepAlives:      true,
			DisableCompression:     true,
			MaxResponseHeaderBytes: maxHeaderBytes,
		},
		Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.Host = strings.TrimSuffix(host, ":80")
			// ReverseProxy drops these to protect a back end, but here they are the tool's to send.
			request.Out.URL.RawQuery = r.URL.RawQuery
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				if values, sent := r.Header[name]; sent {
					request.Out.Header[name] = values
				}
			}
		},
		ModifyResponse: func(*http.Response) error {
			// Otherwise the server makes up whichever of these the host left out.
			w.Header()["Content-Type"], w.Header()["Date"] = nil, nil
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			http.Error(w, host+" was reached, but gave no valid HTTP answer", http.StatusBadGateway)
		},
		FlushInterval: -1,
		ErrorLog:      silent,
	}
	// A host may start to answer before it has read the whole body.
	_ = http.NewResponseController(w).EnableFullDuplex()
	relay.ServeHTTP(w, r)
}
