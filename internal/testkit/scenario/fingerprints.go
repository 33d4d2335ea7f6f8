package scenario

import (
	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// withoutFingerprints masks the ids of access entries in a migration's settlements. EKS chooses
// those, so they differ between two worlds that are otherwise alike.
func withoutFingerprints(state sandbox.State) sandbox.State {
	const trait = "annotation " + awsauth.SettledAnnotation
	for _, traits := range state {
		var settlements awsauth.Settlements
		if traits[trait] == "" || stored.Unpack(traits[trait], &settlements) != nil {
			continue
		}
		for key, settlement := range settlements.ByKey {
			if settlement.Entry != "" {
				settlement.Entry = "(id)"
			}
			settlements.ByKey[key] = settlement
		}
		traits[trait] = string(Payload(settlements))
	}
	return state
}
