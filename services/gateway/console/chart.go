package console

import (
	"fmt"
	"slices"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/truncate"
	"github.com/devir-dev/devir/schemas"
)

// maxChartMembers is the most people and agents for which a chart is drawn. The tables list all of them.
const maxChartMembers = 150

type organisationPage struct {
	// Charts has a wide and a narrow layout, or is nil above maxChartMembers.
	Charts []*chart
	People []*org.Person
	Agents []*org.Agent
	Loads  map[string]schemas.Load
	// ModeLabels has a label for each agent whose policy is not fully enforced, if the viewer may read that policy.
	ModeLabels map[string]string
}

func showOrganisation(rc *requestContext) (err error) {
	p := organisationPage{People: rc.org.People(), Agents: rc.org.Agents()}
	if p.Loads, err = rc.queries.GetAgentLoads(); err != nil {
		return err
	}
	p.ModeLabels = rc.buildModeLabels()
	if len(p.People)+len(p.Agents) <= maxChartMembers {
		p.Charts = []*chart{rc.buildChart(p.Loads, true), rc.buildChart(p.Loads, false)}
	}
	return rc.renderPage(pageMeta{Name: "organisation", Title: rc.translate("Organisation"), Section: "organisation", Live: true}, p)
}

func (rc *requestContext) buildModeLabels() map[string]string {
	modeLabels := map[string]string{}
	for _, agent := range rc.org.AgentIDs() {
		switch p := rc.org.Policy(agent); {
		case !p.HasObservedParts() || !rc.queries.MayReadPolicy(agent):
		case p.IsObserved():
			modeLabels[agent] = rc.translate("Only observed")
		default:
			modeLabels[agent] = rc.translate("Partly observed")
		}
	}
	return modeLabels
}

// chart is the organisation's hierarchy as an SVG tree, with its root on the left. The wide layout has a column for each level of people, and
// one for agents. The narrow layout is an indented list. Both align agents at the right edge, where the arrows run.
type chart struct {
	Wide          bool
	Width, Height int
	Boxes         []*chartBox
	// Lines are SVG paths from each member to its responsible person, and Arrows from a requester to its workers.
	Lines, Arrows []string

	childIDs  map[string][]string
	boxesByID map[string]*chartBox
	rowCount  int
}

type chartBox struct {
	ID, Name    string
	X, Y, Width int
	// Load is nil for a person. BarWidth is proportional to the slots in use.
	Load     *schemas.Load
	BarWidth int
}

// The chart's dimensions, in pixels.
const (
	boxWidth, boxHeight = 192, 46
	columnGap, rowGap   = 34, 12
	indentWidth         = 16
	narrowChartWidth    = 270
	characterWidth      = 7
	barInset            = 12
	// An arrow's horizontal bend grows with the number of rows that it crosses.
	minArrowBend, maxArrowBend = 22, 76
)

func (l locale) buildChart(loads map[string]schemas.Load, isWide bool) *chart {
	c := &chart{Wide: isWide, childIDs: map[string][]string{}, boxesByID: map[string]*chartBox{}}
	for _, id := range slices.Concat(l.org.AgentIDs(), l.org.PersonIDs()) {
		c.childIDs[l.org.Responsible(id)] = append(c.childIDs[l.org.Responsible(id)], id)
	}
	for _, top := range c.childIDs[""] {
		c.layoutSubtree(top, 0)
	}
	rightEdge := narrowChartWidth
	for _, b := range c.Boxes {
		rightEdge = max(rightEdge, b.X+b.Width)
	}
	for _, b := range c.Boxes {
		if !isWide {
			b.Width = rightEdge - b.X
		}
		if load, ok := loads[b.ID]; ok {
			b.X, b.Load = rightEdge-b.Width, &load
			b.BarWidth = (b.Width - 2*barInset) * min(load.Running, load.Capacity) / max(1, load.Capacity)
		}
		b.Name = truncate.RunesWithEllipsis(l.formatName(b.ID), (b.Width-2*barInset)/characterWidth)
	}
	for _, b := range c.Boxes {
		c.addEdges(b, l.org.Agent(b.ID))
	}
	c.Width, c.Height = rightEdge+maxArrowBend, c.rowCount*(boxHeight+rowGap)-rowGap
	return c
}

// layoutSubtree positions the boxes of id and its descendants, and returns id's.
func (c *chart) layoutSubtree(id string, depth int) *chartBox {
	b := &chartBox{ID: id, X: depth * indentWidth, Y: c.rowCount * (boxHeight + rowGap), Width: boxWidth}
	c.Boxes, c.boxesByID[id] = append(c.Boxes, b), b
	if !c.Wide || len(c.childIDs[id]) == 0 {
		c.rowCount++
	}
	var ys []int
	for _, member := range c.childIDs[id] {
		ys = append(ys, c.layoutSubtree(member, depth+1).Y)
	}
	if c.Wide {
		b.X = depth * (boxWidth + columnGap)
		if ys != nil {
			b.Y = (ys[0] + ys[len(ys)-1]) / 2
		}
	}
	return b
}

// addEdges adds the lines from b to its children and, if agent is not nil, the arrows to its workers.
func (c *chart) addEdges(b *chartBox, agent *org.Agent) {
	const middle = boxHeight / 2
	for _, id := range c.childIDs[b.ID] {
		to := c.boxesByID[id]
		start := fmt.Sprintf("M%d %d", b.X+indentWidth/2, b.Y+boxHeight)
		if c.Wide {
			start = fmt.Sprintf("M%d %dh%d", b.X+b.Width, b.Y+middle, columnGap/2)
		}
		c.Lines = append(c.Lines, fmt.Sprintf("%sV%dH%d", start, to.Y+middle, to.X))
	}
	if agent == nil {
		return
	}
	for _, id := range agent.DelegatesTo {
		// Arrows start above the middle of a box and end below it, so that heads and tails do not overlap.
		x, from, to := b.X+b.Width, b.Y+middle-8, c.boxesByID[id].Y+middle+6
		bend := x + min(minArrowBend+max(to-from, from-to)/4, maxArrowBend*5/4)
		c.Arrows = append(c.Arrows, fmt.Sprintf("M%d %dC%d %d %d %d %d %d", x, from, bend, from, bend, to, x+3, to))
	}
}
