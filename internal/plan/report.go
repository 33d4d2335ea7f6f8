package plan

import (
	"slices"
	"strings"
	"sync"

	"github.com/stackhand/stackhand/internal/base/terminal"
)

// Subject is the request that a plan is for.
type Subject struct {
	// LogicalID and Type are empty for an action, which is about no one resource.
	LogicalID string `json:"LogicalResourceId"`
	Type      string
	Account   string
	Region    string
	// Action is Create, Update or Delete, or the name of an action such as Sync.
	Action string
	// Rollback says that the request reverses one of a deployment that failed.
	Rollback bool `json:",omitempty"`
	// Wave orders a stack's requests. Those that were sent together share one.
	Wave int `json:"-"`
}

// Report is one request's plan, as the commands print it. Its lists are never null in JSON.
type Report struct {
	Subject
	Changes  []Change
	Warnings []string
	// Error is why the request failed, or would. It is empty otherwise.
	Error string
	// Bookkeeping is kept apart from Changes, since JSON leaves it out.
	Bookkeeping []Change `json:"-"`
}

// NewReport returns a report with no changes.
func NewReport(subject Subject) Report {
	return Report{Subject: subject, Changes: []Change{}, Warnings: []string{}}
}

// Add takes in a job's changes and warnings. It leaves Error to the caller, since a job's
// own error may quote a secret that only the reply masks.
func (r *Report) Add(job Summary) {
	for _, change := range job.Changes {
		change.Risks = append([]Risk{}, RisksOf(change)...)
		if change.Bookkeeping {
			r.Bookkeeping = append(r.Bookkeeping, change)
		} else {
			r.Changes = append(r.Changes, change)
		}
	}
	for _, warning := range job.Warnings {
		if !slices.Contains(r.Warnings, warning) {
			r.Warnings = append(r.Warnings, warning)
		}
	}
}

// Recorder gathers a report for each of some requests, which may run at once and
// may each take several invocations. Its zero value is ready for use.
type Recorder struct {
	mu         sync.Mutex
	requestIDs []string
	reports    []Report // of the request at the same index
}

// Add takes in what a job did for a request.
func (r *Recorder) Add(requestID string, subject Subject, job Summary) {
	r.edit(requestID, subject, func(report *Report) { report.Add(job) })
}

// Fail notes why a request failed.
func (r *Recorder) Fail(requestID string, subject Subject, reason string) {
	r.edit(requestID, subject, func(report *Report) { report.Error = reason })
}

func (r *Recorder) edit(requestID string, subject Subject, edit func(*Report)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.Index(r.requestIDs, requestID)
	if i < 0 {
		i = len(r.reports)
		r.requestIDs = append(r.requestIDs, requestID)
		r.reports = append(r.reports, NewReport(subject))
	}
	edit(&r.reports[i])
}

// Reports lists the requests in the order that they were first heard of.
func (r *Recorder) Reports() []Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	return append([]Report{}, r.reports...)
}

// The labels of a report's other lines. Renderer.Paint is given them too.
const (
	LabelWarning = "warning:"
	LabelError   = "error:"
)

// ReportLines is the reports as text for a terminal, each under a heading. The
// headings name accounts and Regions only where there are several.
func (r Renderer) ReportLines(reports []Report) []string {
	var severalAccounts, severalRegions bool
	for _, report := range reports {
		severalAccounts = severalAccounts || report.Account != reports[0].Account
		severalRegions = severalRegions || report.Region != reports[0].Region
	}
	var lines []string
	for _, report := range reports {
		lines = append(lines, terminal.Plain(report.heading(severalAccounts, severalRegions)))
		for _, line := range r.reportBody(report) {
			lines = append(lines, "  "+line)
		}
	}
	return lines
}

func (s Subject) heading(withAccount, withRegion bool) string {
	words := []string{s.Action}
	if s.Rollback {
		words = []string{"Rollback:", s.Action}
	}
	if s.LogicalID != "" {
		words = append(words, s.LogicalID, "("+s.Type+")")
	}
	if withAccount {
		words = append(words, "of", s.Account)
	}
	if withRegion {
		words = append(words, "in", s.Region)
	}
	return strings.Join(words, " ")
}

func (r Renderer) reportBody(report Report) []string {
	lines := r.Lines(slices.Concat(report.Changes, report.Bookkeeping))
	if len(lines) == 0 && report.Error == "" {
		lines = append(lines, "no change")
	}
	for _, warning := range report.Warnings {
		lines = append(lines, r.Labelled(LabelWarning, warning))
	}
	if report.Error != "" {
		lines = append(lines, r.Labelled(LabelError, report.Error))
	}
	return lines
}

// Labelled is a line of text after a label.
func (r Renderer) Labelled(label, text string) string {
	return r.paint(label) + " " + terminal.Plain(text)
}
