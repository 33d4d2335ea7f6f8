package source

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/sourcetest"
)

func TestECRIsReachedWithTheTokenOfItsRegion(t *testing.T) {
	w := newWorld(t)
	r := sourcetest.NewRegistry(t)
	digest := r.Push("latest", template("a"))
	w.env.Transport = handlerTransport(requireBasicAuth("AWS", sandbox.ECRPassword("eu-west-1"), r))
	const host = "111122223333.dkr.ecr.eu-west-1.amazonaws.com"
	w.gives(Spec{Oci: &Oci{URL: "oci://" + host + "/stacks"}}, "a", "latest@"+digest)
	_ = w.refuses(Spec{Oci: &Oci{URL: "oci://" + host + ".test/stacks"}}, "it needs credentials")
}

func TestOnlyCodeCommitIsReachedWithTheFunctionsRole(t *testing.T) {
	address := &url.URL{Scheme: "https", Host: "git-codecommit.eu-west-1.amazonaws.com", Path: "/v1/repos/stacks"}
	w := newWorld(t)
	w.env.Transport = handlerTransport(func(out http.ResponseWriter, _ *http.Request) {
		out.WriteHeader(http.StatusForbidden)
	})
	_ = w.refuses(Spec{Git: &Git{URL: address.String()}}, "needs codecommit:GitPull")
	_ = w.refuses(Spec{Git: &Git{URL: "https://" + address.Host + ".test/a"}}, "it needs credentials")
}
