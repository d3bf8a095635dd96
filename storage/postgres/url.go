package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/lib/pq"
)

// ParseURL reads a URL or DSN, and like libpq, the PG variables. Its errors quote no password.
func ParseURL(dsn string) (pq.Config, error) {
	config, err := pq.NewConfig(hostsAsParameters(dsn))
	if err == nil {
		return config, nil
	}
	if _, err := pq.NewConfig(""); err != nil {
		return config, fmt.Errorf("a PG variable in the environment cannot be used: %w", err)
	}
	return config, errors.New("the database URL must look like postgres://USER:PASSWORD@HOST:PORT/NAME?sslmode=verify-full")
}

// hostsAsParameters rewrites libpq's //a:5432,b:5433/ as ?host=a,b&port=5432,5433.
// Given the first, lib/pq takes each port for part of a host's name.
func hostsAsParameters(dsn string) string {
	address, err := url.Parse(dsn)
	if err != nil || !strings.Contains(address.Host, ",") || !strings.Contains(address.Host, ":") {
		return dsn
	}
	var hosts, ports []string
	for entry := range strings.SplitSeq(address.Host, ",") {
		host, port, err := net.SplitHostPort(entry)
		if err != nil {
			host = entry
		}
		hosts, ports = append(hosts, host), append(ports, cmp.Or(port, "5432"))
	}
	query := address.Query()
	query.Set("host", strings.Join(hosts, ","))
	query.Set("port", strings.Join(ports, ","))
	address.Host, address.Path, address.RawQuery = "", cmp.Or(address.Path, "/"), query.Encode()
	return address.String()
}
