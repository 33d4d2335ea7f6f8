package compat

import (
	"encoding/json"
	"time"
)

// sample is all that an account holds, as a file in testdata/stored has it.
type sample struct {
	// Clock is when the sample was taken, and Requests how many had been sent.
	Clock     time.Time
	Requests  int
	Resources map[string]sampleResource // by address

	Users    []string       `json:",omitempty"`
	Policies []samplePolicy `json:",omitempty"`
	Roles    []sampleRole   `json:",omitempty"`
	// Parameters have each parameter's values, oldest first.
	Parameters map[string][]string `json:",omitempty"`
	// Objects are by bucket and key.
	Objects map[string]string `json:",omitempty"`
	Type    *sampleType       `json:",omitempty"`
	Cluster *sampleCluster    `json:",omitempty"`
	Stack   *sampleStack      `json:",omitempty"`
}

// sampleResource is what CloudFormation keeps of a custom resource.
type sampleResource struct {
	Type       string
	PhysicalID string
	Attributes map[string]string `json:",omitempty"`
	Properties json.RawMessage
	Previous   json.RawMessage `json:",omitempty"`
	Failed     bool            `json:",omitempty"`
}

type samplePolicy struct {
	Name, Path  string
	Description string `json:",omitempty"`
	// Versions are the documents, oldest first. The last is the default.
	Versions []string
	Tags     map[string]string `json:",omitempty"`
}

type sampleRole struct {
	Name, Path  string
	Description string `json:",omitempty"`
	Trust       string
	Session     int32
	Boundary    string            `json:",omitempty"`
	Attached    []string          `json:",omitempty"`
	Tags        map[string]string `json:",omitempty"`
}

// sampleType is a resource type in the registry.
type sampleType struct {
	Name          string
	Versions      []sampleVersion
	DefaultARN    string
	Configuration string
}

type sampleVersion struct {
	Package, ClientToken             string
	ExecutionRole, LogRole, LogGroup string
}

type sampleCluster struct {
	Mode       string
	ConfigMaps map[string]sampleConfigMap
	Entries    map[string]sampleEntry `json:",omitempty"` // by principal
}

type sampleConfigMap struct {
	Metadata struct {
		Annotations map[string]string `json:"annotations,omitempty"`
		Labels      map[string]string `json:"labels,omitempty"`
	} `json:"metadata"`
	Data       map[string]string `json:"data,omitempty"`
	BinaryData map[string][]byte `json:"binaryData,omitempty"`
}

type sampleEntry struct {
	Type, Username string
	Groups         []string          `json:",omitempty"`
	Policies       []string          `json:",omitempty"`
	Tags           map[string]string `json:",omitempty"`
}

// sampleStack is a synced stack, as its last change set left it.
type sampleStack struct {
	Name, ID, Template, Role string
	Parameters, Tags         map[string]string
}
