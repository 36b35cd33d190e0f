package vet

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

const (
	modulePath = "github.com/dogen/dogen"
	doPath     = modulePath + "/runtime/do"
	ledgerPath = modulePath + "/runtime/ledger"
	flowPath   = modulePath + "/runtime/flow"
)

// opaque lists the packages, with those below them, that vet does not look into.
// Either it knows what they do, or what they do never reaches their caller.
var opaque = []string{
	modulePath + "/runtime", modulePath + "/internal/shared/retry",
	backoffPath, retryGoPath, goRetryPath, failsafePath,
	"github.com/google/uuid", "github.com/gofrs/uuid",
	"go.opentelemetry.io", "github.com/prometheus",
	"go.uber.org/zap", "github.com/rs/zerolog", "github.com/sirupsen/logrus", "github.com/go-logr", "k8s.io/klog",
	"google.golang.org/protobuf", "github.com/stretchr/testify",
}

func isOpaque(path string) bool {
	return slices.ContainsFunc(opaque, func(root string) bool { return isBelow(path, root) })
}

func isBelow(path, root string) bool { return path == root || strings.HasPrefix(path, root+"/") }

// isStandard reports whether a package is in the standard library. A dot in the
// path does not settle it, since a module may be called "shop".
func isStandard(path, module string) bool {
	first, _, _ := strings.Cut(path, "/")
	return (module == "" || module == "std" || module == "cmd") && !strings.Contains(first, ".") && path != "command-line-arguments"
}

// isThirdParty reports whether the package was downloaded, and is not in the
// main module, its workspace or a folder that go.mod points to.
func isThirdParty(pass *analysis.Pass) bool {
	name := filepath.ToSlash(pass.Fset.File(pass.Files[0].Pos()).Name())
	return pass.Module != nil && pass.Module.Version != "" && (strings.Contains(name, "@v") || strings.Contains(name, "/vendor/"))
}

// withoutMajor drops a major version from the end of an import path.
func withoutMajor(path string) string {
	if i := strings.LastIndex(path, "/v"); i >= 0 && len(path) > i+2 && strings.Trim(path[i+2:], "0123456789") == "" {
		return path[:i]
	}
	return path
}
