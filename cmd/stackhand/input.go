package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// largestFile is past the limit of every file that the commands read, even in UTF-16.
const largestFile = 8 << 20

// read returns a file, or standard input for "-", as UTF-8 whatever its byte-order mark says.
func (c *console) read(path string) ([]byte, error) {
	source := c.in
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	content, err := io.ReadAll(io.LimitReader(source, largestFile+1))
	if err != nil {
		return nil, err
	}
	if len(content) > largestFile {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, largestFile>>20)
	}
	content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return content, err
}

// readAWSAuth reads a saved aws-auth.
func (c *console) readAWSAuth(path string) (awsauth.File, error) {
	source, err := c.read(path)
	if err != nil {
		return awsauth.File{}, err
	}
	doc, err := awsauth.ParseFile(source)
	if err != nil {
		return doc, fmt.Errorf("%s: %w", path, err)
	}
	return doc, nil
}

var regionName = props.NewFormat(`[a-z]{2,4}(-[a-z]+)+-\d+`, "a Region")

// parseRegions trims the names of Regions, and checks that one account can have them all.
func parseRegions(names ...string) ([]string, error) {
	if len(names) == 0 {
		return nil, errors.New("at least one Region is needed")
	}
	first := strings.TrimSpace(names[0])
	var regions []string
	for _, name := range names {
		region := strings.TrimSpace(name)
		switch {
		case !regionName.Matches(region):
			return nil, fmt.Errorf("%q is not the name of a Region", region)
		case slices.Contains(regions, region):
			return nil, fmt.Errorf("the Region %s is given twice", region)
		case sandbox.PartitionOf(region) != sandbox.PartitionOf(first):
			return nil, fmt.Errorf("%s and %s are in different partitions, and so in different accounts", first, region)
		}
		regions = append(regions, region)
	}
	return regions, nil
}

// checkRegion checks the --region of a command that runs in the sandbox.
func checkRegion(region string) error {
	_, err := parseRegions(region)
	return err
}

func checkClusterName(name string) error {
	if name == "" {
		return errors.New("--cluster NAME is required")
	}
	if !cluster.Name.Matches(name) {
		return fmt.Errorf("--cluster: %q is not a cluster's name", name)
	}
	return nil
}
