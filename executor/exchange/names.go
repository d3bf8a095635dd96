package exchange

import (
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

var (
	// credentialFields always hold a credential. They are written as normalName writes them.
	credentialFields = strings.Fields(`accesstoken refreshtoken idtoken authtoken apitoken bearertoken clienttoken
		oauthtoken oauthtokensecret oauthsignature sessiontoken securitytoken csrftoken apikey apisecret appsecret
		clientsecret clientassertion password passwd passphrase privatekey secretkey secretaccesskey authorization
		xapikey xamzsignature xamzcredential xamzsecuritytoken xgoogsignature xgoogcredential setcookie`)
	// ambiguousFields hold one if their value looks like one.
	ambiguousFields = strings.Fields(`token secret jwt assertion signature sig sessionid cookie ?key ?appid`)

	// credentialHeaderWords are in the names of headers that carry credentials.
	credentialHeaderWords = strings.Fields(`authorization auth-key token secret session api-key apikey password cookie`)

	// selectingHeaders say what a request does, as its method and URL do.
	selectingHeaders = strings.Fields(`Range If-Match Soapaction X-Amz-Target X-Http-Method-Override`)

	// noiseHeaders start the names of a reply's headers that are for browsers, caches and operators.
	noiseHeaders = strings.Fields(`access-control- age alt-svc authentication-info cache- cf- connection
		content-encoding content-length content-security- cross-origin- date expect-ct expires keep-alive nel p3p
		permissions-policy pragma proxy- referrer-policy report- server set-cookie strict-transport- trace trailer
		transfer-encoding upgrade vary via x-amz-cf- x-amz-id- x-amzn-trace- x-cache x-cloud-trace- x-content-type-
		x-dns- x-download- x-envoy- x-frame- x-permitted- x-powered- x-runtime x-served- x-timer x-xss-`)
)

var normalName = strings.NewReplacer("_", "", "-", "")

// isCredential judges a field of a body, or a parameter of a query as ?NAME.
func isCredential(name, value string) bool {
	name = normalName.Replace(strings.ToLower(name))
	isIn := func(names []string) bool {
		return slices.Contains(names, name) || slices.Contains(names, strings.TrimPrefix(name, "?"))
	}
	return value != "" && (isIn(credentialFields) || (isIn(ambiguousFields) && looksLikeToken(value)))
}

func looksLikeToken(value string) bool {
	return len(value) >= contracts.MinTokenLength && !strings.ContainsAny(value, " \n")
}

func isCredentialHeader(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(credentialHeaderWords, func(word string) bool { return strings.Contains(name, word) })
}

func isNoiseHeader(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(noiseHeaders, func(start string) bool { return strings.HasPrefix(name, start) })
}
