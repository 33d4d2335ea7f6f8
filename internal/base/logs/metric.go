package logs

import (
	"log/slog"
	"time"
)

// Metric is a CloudWatch metric that is either 1 or 0.
type Metric struct {
	Name string
	// Dimension names an attribute that the logger already has.
	Dimension string
}

// Emit logs a line in CloudWatch's embedded metric format, which takes neither a permission nor an
// endpoint. The metric is also kept without its dimension, so that one alarm can cover all its values.
func (m Metric) Emit(log *slog.Logger, message string, set bool) {
	type metric struct{ Name, Unit string }
	type directive struct {
		Namespace  string
		Dimensions [][]string
		Metrics    []metric
	}
	directives := []directive{{
		Namespace:  "Stackhand",
		Dimensions: [][]string{{m.Dimension}, {}},
		Metrics:    []metric{{Name: m.Name, Unit: "Count"}},
	}}
	value := 0
	if set {
		value = 1
	}
	log.Info(message, m.Name, value,
		slog.Group("_aws", "Timestamp", time.Now().UnixMilli(), "CloudWatchMetrics", directives))
}
