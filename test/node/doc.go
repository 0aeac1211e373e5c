// Package node tests Devir against peers and examples in other languages.
// Its tests have the build tag node, and `make test-node` runs them.
package node
