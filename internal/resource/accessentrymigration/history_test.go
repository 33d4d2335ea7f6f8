package accessentrymigration_test

import (
	"testing"

	"github.com/stackhand/stackhand/internal/testkit/history"
)

func TestHistories(t *testing.T) {
	history.Check(t, history.Migration{}, 12)
}
