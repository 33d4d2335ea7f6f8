package servicerole

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/Masterminds/semver/v3"

	"github.com/stackhand/stackhand/internal/iam/policydoc"
)

// stamp says which version of a type a policy was written for. It is kept at the
// front of the first statement's Sid, so that it is written with the document.
type stamp struct {
	generation int // rises with each deliberate downgrade, and outranks the version
	version    *semver.Version
}

// A Sid has only letters and digits: 1.2.3-rc is Stackhand1G0V1x2x3P7263Z. The
// first number is the format; later ones may add fields before the Z.
var stampPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^Stackhand\d+G(\d+)V(\d+)x(\d+)x(\d+)(?:P([0-9a-f]+))?[^Z]*Z`)
})

func (s stamp) String() string {
	text := fmt.Sprintf("Stackhand1G%dV%dx%dx%d", s.generation, s.version.Major(), s.version.Minor(), s.version.Patch())
	if pre := s.version.Prerelease(); pre != "" {
		text += "P" + hex.EncodeToString([]byte(pre))
	}
	return text + "Z"
}

func (s stamp) compare(other stamp) int {
	return cmp.Or(cmp.Compare(s.generation, other.generation), s.version.Compare(other.version))
}

// StampSize is how much of the size limit the stamp for a version needs.
func StampSize(version *semver.Version) int {
	const roomToGrow = 6 // for the generation, and for a version that was not given
	return len(`"Sid":"",`) + len(stamp{version: cmp.Or(version, &semver.Version{})}.String()) + roomToGrow
}

func withSid(d policydoc.Document, sid string) policydoc.Document {
	d.Statement = slices.Clone(d.Statement)
	d.Statement[0].Sid = sid
	return d
}

func withStamp(d policydoc.Document, s stamp) policydoc.Document {
	return withSid(d, s.String()+d.Statement[0].Sid)
}

// splitStamp takes a document apart. The stamp has no version if there was none.
func splitStamp(d policydoc.Document) (policydoc.Document, stamp) {
	for i, s := range d.Statement {
		m := stampPattern().FindStringSubmatch(s.Sid)
		if m == nil {
			continue
		}
		number := func(text string) uint64 {
			n, _ := strconv.ParseUint(text, 10, 64)
			return n
		}
		generation, _ := strconv.Atoi(m[1])
		pre, _ := hex.DecodeString(m[5])
		d.Statement = slices.Clone(d.Statement)
		d.Statement[i].Sid = s.Sid[len(m[0]):]
		return d, stamp{generation, semver.New(number(m[2]), number(m[3]), number(m[4]), string(pre), "")}
	}
	return d, stamp{}
}
