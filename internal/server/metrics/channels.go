package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/devir-dev/devir/schemas"
)

var (
	channelsFailingDesc      = prometheus.NewDesc("devir_notification_channels_failing", "Channels on which delivery is failing.", []string{"type"}, nil)
	notificationsWaitingDesc = prometheus.NewDesc("devir_notifications_waiting", "Notifications that are pending delivery.", []string{"type"}, nil)
	notificationsSentDesc    = prometheus.NewDesc("devir_notifications_sent_total", "Messages that channels accepted.", []string{"type"}, nil)
)

// channelCollector sums a process's notification channels by type, since their names are user-supplied and must not be labels.
type channelCollector func() []schemas.ChannelStatus

// Describe implements prometheus.Collector.
func (c channelCollector) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, out) }

// Collect implements prometheus.Collector.
func (c channelCollector) Collect(out chan<- prometheus.Metric) {
	channels := c()
	for _, channelType := range schemas.ChannelTypes {
		var failing, waiting, sent float64
		for _, channel := range channels {
			if channel.Type == channelType {
				failing += boolToFloat(channel.Failing != nil)
				waiting += float64(channel.Waiting)
				sent += float64(channel.Sent)
			}
		}
		out <- prometheus.MustNewConstMetric(channelsFailingDesc, prometheus.GaugeValue, failing, string(channelType))
		out <- prometheus.MustNewConstMetric(notificationsWaitingDesc, prometheus.GaugeValue, waiting, string(channelType))
		out <- prometheus.MustNewConstMetric(notificationsSentDesc, prometheus.CounterValue, sent, string(channelType))
	}
}
