#!/bin/sh
# Regenerates the fixtures of TestConverterOutputKeepsVerdictsOrFails with the pandoc and prettier on PATH.
# Each archive holds one tool version's output, as <organisation>/<conversion>.
set -eu
cd "$(dirname "$0")"
examples=../../../../examples/orgs
policies="hiring:$examples/hiring/agents/HR_assistant/policy.md
hiring-tr:$examples/hiring-tr/agents/HR_assistant/policy.md
purchasing:$examples/purchasing/agents/buyer/policy.md
plain:../plain/agents/payer/policy.md"
no_tables=markdown-simple_tables-multiline_tables-pipe_tables-grid_tables

convert() { pandoc --quiet --standalone --from "$1" --to "$2" --output - "$path"; }
start_file() { echo "-- $name/$1 --"; }

for policy in $policies; do
	name=${policy%%:*} path=${policy#*:}
	for format in markdown gfm commonmark commonmark_x markdown_strict; do
		start_file "$format" && convert gfm "$format"
	done
	start_file smart && convert markdown gfm
	start_file grid && convert gfm "$no_tables+grid_tables"
	start_file multiline && convert gfm "$no_tables+multiline_tables"
	start_file placeholder && convert gfm "$no_tables-raw_html"
	start_file docx && convert gfm docx | pandoc --quiet --from docx --to gfm
	start_file html && convert gfm html | pandoc --quiet --from html --to gfm
done >"pandoc-$(pandoc --version | sed -n '1s/pandoc //p').txtar"

for policy in $policies; do
	name=${policy%%:*} path=${policy#*:}
	start_file default && prettier --parser markdown <"$path"
	start_file unwrapped && prettier --parser markdown --prose-wrap never <"$path"
done >"prettier-$(prettier --version).txtar"
