// Package browser tests the web console in Chromium. It needs the build tag `browser`, Chromium, and `npm ci` in this directory.
package browser
