package templates

import "embed"

// TypeScript holds what dogen typescript writes. In the folder typescript, client.ts.tmpl
// is the text/template of the services and their types. The other files are the code that
// makes the calls. They import nothing, since they are joined into the same module.
//
//go:embed typescript
var TypeScript embed.FS
