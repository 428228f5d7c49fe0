package convention

import (
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/text/glob"
)

var gpuKeys = NewIndex(Device, Service, RequestedModel, Model, InputTokens, OutputTokens, TotalTokens, TokenUsage, ServerTime, InferenceTime)

// GPUSign is a reason to think that a span may use a GPU.
type GPUSign uint8

// The signs.
const (
	NoGPU GPUSign = iota
	NamesDevice
	RunsModel
	ListedService
)

// GPUSignOf returns what one attribute of a span or of its resource shows, given the setting gpu.services.
// A span may use a GPU if any shows a sign. The policy, the wait for samples and the join all go by this.
func GPUSignOf(key, text []byte, services glob.Set) GPUSign {
	sign := GPUSignOfKey(view(key))
	if sign == ListedService && !services.Match(text) {
		return NoGPU
	}
	return sign
}

// MayShowGPU is false if no key of the list is a sign. A nil list may have any.
func MayShowGPU(keys *span.KeyList) bool { return gpuKeys.MayBeIn(keys) }

// GPUSignOfKey is [GPUSignOf] if every service were listed.
func GPUSignOfKey(key string) GPUSign {
	switch e := gpuKeys.FindText(key); {
	case e == nil:
		return NoGPU
	case e.Meaning == Device:
		return NamesDevice
	case e.Meaning == Service:
		return ListedService
	}
	return RunsModel
}
