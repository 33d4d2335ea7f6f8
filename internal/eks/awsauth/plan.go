package awsauth

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Plan is aws-auth and its ledger as a declaration would leave them.
type Plan struct {
	Document Document
	Ledger   Ledger
	Changes  []Change
	Warnings []string
}

// ownRow finds the row that we wrote for a key: the one that is as declared or,
// if someone has edited it, the one in force.
func (d Document) ownRow(key string, h Holding) *Row {
	rows := d.Matching(key)
	if i := slices.IndexFunc(rows, func(r Row) bool { return SameAccess(&r.Mapping, h.InForce()) }); i >= 0 {
		return &rows[i]
	}
	if len(rows) > h.Duplicates {
		return &rows[0]
	}
	return nil
}

// Declare plans one owner's declaration.
func Declare(doc Document, ledger Ledger, d Declaration) (Plan, error) {
	if err := doc.Err(); err != nil {
		return Plan{}, err
	}
	p := Plan{Ledger: ledger}
	p.Ledger.Holdings = map[string]Holding{}
	maps.Copy(p.Ledger.Holdings, ledger.Holdings)
	keys, owner := slices.Collect(maps.Keys(d.Mappings)), d.Owner.ID()
	for key, h := range ledger.Holdings {
		if _, claimed := h.ClaimOf(owner); claimed || h.Released[owner].Previous != "" {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)

	var edits []Edit
	var faults []error
	for _, key := range slices.Compact(keys) {
		edit, err := p.declare(doc, d, key)
		if faults = append(faults, err); edit != nil {
			edits = append(edits, *edit)
		}
	}
	if err := errors.Join(faults...); err != nil {
		return Plan{}, err
	}
	var err error
	if p.Document, err = doc.Apply(edits); err != nil {
		return Plan{}, err
	}
	for i, change := range p.Changes {
		if p.Changes[i].To = p.Document.InForce(change.Key); change.To != nil {
			continue
		}
		if rows := p.Document.Matching(change.Key); len(rows) > 0 {
			p.warn("%s keeps access through another row, %s: %s", change.From.ARN, rows[0].Position(), Access(&rows[0].Mapping))
		} else if p.Document.InForce(AccountOf(change.Key)) != nil {
			p.warn("%s can still sign in, since its account is in mapAccounts", change.From.ARN)
		}
	}
	return p, nil
}

func (p *Plan) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

func (p *Plan) declare(doc Document, d Declaration, key string) (*Edit, error) {
	before, rows := p.Ledger.Holdings[key], doc.Matching(key)
	var row *Row
	var present *Mapping
	if before.Ours() {
		row = doc.ownRow(key, before)
	}
	want, wanted := d.Mappings[key]
	if row == nil && len(rows) > 0 && (wanted && !before.Ours() || before.Found) {
		row = &rows[0]
	}
	if row != nil {
		present = &row.Mapping
	}
	after, change, err := before.Revise(d, key, present)
	if err != nil {
		return nil, err
	}
	if wanted && row != nil && row.Position() != rows[0].Position() && !SameAccess(&rows[0].Mapping, &want) {
		hidden := fmt.Errorf("%s is declared as %s, but %s, which Stackhand did not write, hides our row and gives %s. Remove that duplicate",
			want.ARN, Access(&want), rows[0].Position(), Access(&rows[0].Mapping))
		if !SameAccess(present, &want) && !change.RollsBack {
			return nil, hidden
		}
		p.warn("%v", hidden)
	}
	if change.Adopts {
		after.EarlierText, after.Duplicates = doc.Source(*row), len(rows)-1
	}
	if p.Ledger.Holdings[key] = after; len(after.Claims)+len(after.Released) == 0 {
		delete(p.Ledger.Holdings, key)
	}
	if before.Found && !wanted && present != nil {
		p.warn("%s keeps its row, which was there before", present.ARN)
	}

	edit := &Edit{Row: row, To: change.To}
	if change.Restores {
		edit.Text = before.EarlierText
	} else if SameAccess(change.From, change.To) {
		return nil, nil
	}
	p.Changes = append(p.Changes, change)
	return edit, nil
}
