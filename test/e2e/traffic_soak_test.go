//go:build soak

package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spanloom/spanloom/internal/kafka"
	"github.com/spanloom/spanloom/internal/memory"
	"github.com/spanloom/spanloom/internal/output/subscribe"
	"github.com/spanloom/spanloom/internal/output/trafficlog"
	"github.com/spanloom/spanloom/internal/route/traffic"
	"github.com/spanloom/spanloom/internal/testing/testkit"
	"github.com/spanloom/spanloom/internal/text/bytesize"
)

const (
	soakServices, soakEntrypoints = 100, 10
	soakHours                     = 8 * 24 // a week, and the day that its normal is taken from
	soakRequests                  = 3600   // of each entrypoint in an hour
	defaultMemory                 = 512 * bytesize.MiB
)

// fillTraffic writes counts hour by hour and rolls them up. Each service has a release a day, and calls a model.
func fillTraffic(t *testing.T, d *testkit.Deployment) {
	topic := subscribe.Topic{Name: kafka.Names(d.Name).TrafficTopic, Options: []kgo.Opt{kgo.SeedBrokers(d.Broker)}}
	d.CreateTopic(topic.Name, kafka.TrafficPartitions)
	log, err := trafficlog.Open(topic)
	testkit.Must(t, err)
	defer log.Close()
	client := testkit.Client(t, d.Broker, kgo.DefaultProduceTopic(topic.Name), kgo.RecordPartitioner(kgo.ManualPartitioner()))

	random := rand.New(rand.NewPCG(1, 2))
	var usual [97]traffic.Figures
	for i := range usual {
		usual[i].Count, usual[i].Seen = soakRequests, soakRequests
		for range soakRequests {
			usual[i].Latency.Add(time.Duration(float64(1+i%10)*20e6*math.Exp(0.6*random.NormFloat64())), 1)
		}
	}
	for hour := range soakHours {
		at := time.Now().Truncate(time.Hour).Add(time.Duration(hour+1-soakHours) * time.Hour)
		var counts traffic.Table
		for n := range soakServices * soakEntrypoints {
			origin := traffic.Origin{Service: fmt.Sprint("service-", n/soakEntrypoints), Version: fmt.Sprint("1.", hour/24)}
			f := usual[random.IntN(len(usual))]
			f.First, f.Last = at.UnixMilli(), at.UnixMilli()
			counts.Row(traffic.Key{Time: f.First, Origin: origin}).Add(&f)
			counts.Row(traffic.Key{Time: f.First, Origin: origin, Kind: traffic.Entrypoint, Name: fmt.Sprint("GET /route/", n%soakEntrypoints)}).Add(&f)
			counts.Row(traffic.Key{Time: f.First, Origin: origin, Kind: traffic.ModelClient, Name: "loom-7b"}).Add(&f)
		}
		for _, value := range counts.Encode() {
			testkit.Must(t, client.ProduceSync(t.Context(), &kgo.Record{Value: value, Timestamp: at}).FirstErr())
		}
		testkit.Must(t, log.RollUp(t.Context(), at))
	}
}

// TestSoakAWeekOfAHundredServices asserts the sums and the memory. It only reports the times.
func TestSoakAWeekOfAHundredServices(t *testing.T) {
	for _, limit := range []bytesize.Size{defaultMemory, 96 * bytesize.MiB} {
		t.Run(limit.String(), func(t *testing.T) { openAWeek(t, limit) })
	}
}

func openAWeek(t *testing.T, limit bytesize.Size) {
	d := testkit.New(t)
	d.Set("limits.memory=" + limit.String())
	fillTraffic(t, d)
	instance := d.Run()
	idle := instance.Memory("VmHWM")
	cpu := func() float64 { return instance.Sum(t, "process_cpu_seconds_total") }
	for _, path := range []string{"services?since=168h&entrypoints=false", "services?since=168h", "models?since=168h", "versions?service=service-7"} {
		const tries = 9
		var times []time.Duration
		before := cpu()
		for range tries {
			began := time.Now()
			_, err := instance.Get("/api/" + path)
			testkit.Must(t, err)
			times = append(times, time.Since(began).Round(time.Millisecond))
		}
		first := times[0]
		slices.Sort(times)
		t.Logf("%-38s first %v, median %v, %.0f ms of CPU", path, first, times[tries/2], 1000*(cpu()-before)/tries)
	}

	const readers = 8      // who are answered one by one, within the patience of the test's client
	const hours = 7*24 + 1 // the period is widened to whole hours
	want := fmt.Sprintf("[%d,%d]", soakServices, hours*soakEntrypoints*soakRequests)
	var reading sync.WaitGroup
	for range readers {
		reading.Go(func() {
			answer, err := instance.Get("/api/services?since=168h")
			if got := gjson.Get(answer, "[services.#,services.0.requests]").Raw; got != want {
				t.Errorf("got %s services and requests, want %s; error %v", got, want, err)
			}
		})
	}
	reading.Wait()

	peak, plan := int(instance.Memory("VmHWM")), memory.Divide(limit, 1)
	grown := peak - int(idle)
	t.Logf("the peak of resident memory grew by %d MiB to %d MiB; the viewer's share is %d MiB", grown>>20, peak>>20, plan.Viewer>>20)
	if peak > plan.Limit {
		t.Error("that is over limits.memory")
	}
	// Under a lower limit the query is a large job.
	if limit == defaultMemory && grown > plan.Viewer {
		t.Error("that is over the viewer's share")
	}
}
