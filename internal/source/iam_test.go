package source

import (
	"net/http"
	"testing"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/sourcetest"
)

func TestECRIsReachedWithTheTokenOfItsRegion(t *testing.T) {
	r := sourcetest.NewRegistry(t)
	digest := r.Push("latest", template("a"))
	for host, region := range map[string]string{
		"111122223333.dkr.ecr.eu-west-1.amazonaws.com":      "eu-west-1",
		"111122223333.dkr.ecr-fips.us-west-2.amazonaws.com": "us-west-2",
		"111122223333.dkr-ecr.eu-west-1.on.aws":             "eu-west-1",
		"111122223333.dkr-ecr-fips.us-west-2.on.aws":        "us-west-2",
	} {
		w := newWorld(t)
		w.env.Transport = handlerTransport(requireBasicAuth("AWS", sandbox.ECRPassword(region), r))
		w.gives(Spec{Oci: &Oci{URL: "oci://" + host + "/stacks"}}, "a", "latest@"+digest)
		_ = w.refuses(Spec{Oci: &Oci{URL: "oci://" + host + ".test/stacks"}}, "it needs credentials")
	}
}

func TestOnlyCodeCommitIsReachedWithTheFunctionsRole(t *testing.T) {
	w := newWorld(t)
	w.env.Transport = handlerTransport(func(out http.ResponseWriter, _ *http.Request) {
		out.WriteHeader(http.StatusForbidden)
	})
	for _, host := range []string{
		"git-codecommit.eu-west-1.amazonaws.com",
		"vpce-0a1b-c2d3.git-codecommit.eu-west-1.vpce.amazonaws.com",
		"vpce-0a1b-c2d3-us-west-2a.git-codecommit-fips.us-west-2.vpce.amazonaws.com",
	} {
		_ = w.refuses(Spec{Git: &Git{URL: "https://" + host + "/v1/repos/stacks"}}, "needs codecommit:GitPull")
		_ = w.refuses(Spec{Git: &Git{URL: "https://" + host + ".test/a"}}, "it needs credentials")
	}
	const anotherService = "https://vpce-0a1b-c2d3.vpce-svc-0e4f.eu-west-1.vpce.amazonaws.com/a"
	_ = w.refuses(Spec{Git: &Git{URL: anotherService}}, "it needs credentials")
}
