package kafka

import "github.com/twmb/franz-go/pkg/kgo"

// Positions holds offsets by topic and partition.
type Positions map[string]map[int32]kgo.EpochOffset

// Set notes the offset of a partition.
func (p Positions) Set(topic string, partition int32, offset int64) {
	if p[topic] == nil {
		p[topic] = map[int32]kgo.EpochOffset{}
	}
	p[topic][partition] = kgo.EpochOffset{Epoch: -1, Offset: offset}
}

// Revive moves a client to the positions of all its partitions, and restarts those that it may have stopped without a word.
//
// A client stops at a batch that unpacks too far. Its error is lost if that fetch is discarded, as
// by a seek in any other partition. Only a seek to another offset makes it go on.
func Revive(client *kgo.Client, all Positions) {
	away := Positions{}
	for topic, partitions := range all {
		for partition, at := range partitions {
			away.Set(topic, partition, at.Offset+1)
		}
	}
	client.SetOffsets(away)
	client.SetOffsets(all)
}
