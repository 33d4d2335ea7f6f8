package migration

import "github.com/stackhand/stackhand/internal/eks/awsauth"

// settlements says what becomes of each row that has owners, for their drift checks.
func (f Facts) settlements(report Report) map[string]awsauth.Settlement {
	leftBehind := map[string]bool{}
	for _, line := range report.Lines {
		if line.Abandoned || line.Reason == noPrincipal {
			leftBehind[line.key] = true
		}
	}
	settlements := map[string]awsauth.Settlement{}
	for key, holding := range f.Ledger.Holdings {
		declared := holding.InForce()
		if declared == nil {
			continue
		}
		entry := f.Entries[key]
		settlements[key] = awsauth.Settlement{
			For:        *declared,
			Override:   entry.Override(*declared),
			LeftBehind: leftBehind[key],
			Entry:      entry.Fingerprint(),
		}
	}
	return settlements
}
