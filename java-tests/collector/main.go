// The OpenTelemetry Collector's own OTLP receiver, on loopback.
//
// It writes its URL to the file that its argument names and prints "ready". Then it prints a line of JSON for each
// profile that it decodes, until its standard input ends. The receiver accepts any index, so each is looked up here.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"os"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/xreceiver"
)

type object = map[string]any

type dictionary struct{ pprofile.ProfilesDictionary }

func main() {
	address, err := listen()
	// Another process may have taken the port between its choice and its use.
	for tries := 0; err != nil && tries < 5; tries++ {
		address, err = listen()
	}
	if err == nil {
		err = os.WriteFile(os.Args[1], []byte("http://"+address), 0o600)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func listen() (string, error) {
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	address := probe.Addr().String()
	probe.Close()

	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig().(*otlpreceiver.Config)
	config.Protocols.HTTP.GetOrInsertDefault().ServerConfig.NetAddr.Endpoint = address
	settings := receiver.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: componenttest.NewNopTelemetrySettings()}
	consumer, err := xconsumer.NewProfiles(printProfiles)
	if err != nil {
		return "", err
	}
	server, err := factory.CreateProfiles(context.Background(), settings, config, consumer)
	if err != nil {
		return "", err
	}
	return address, server.Start(context.Background(), componenttest.NewNopHost())
}

func printProfiles(_ context.Context, request pprofile.Profiles) error {
	d := dictionary{request.Dictionary()}
	for _, resource := range request.ResourceProfiles().All() {
		for _, scope := range resource.ScopeProfiles().All() {
			for _, profile := range scope.Profiles().All() {
				err := json.NewEncoder(os.Stdout).Encode(object{
					"resource": resource.Resource().Attributes().AsRaw(),
					"type":     d.text(profile.SampleType().TypeStrindex()) + "/" + d.text(profile.SampleType().UnitStrindex()),
					"time":     uint64(profile.Time()),
					"duration": profile.DurationNano(),
					"samples":  d.samples(profile),
				})
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (d dictionary) samples(profile pprofile.Profile) (samples []object) {
	for _, sample := range profile.Samples().All() {
		samples = append(samples, object{
			"attributes": d.attributes(sample.AttributeIndices()),
			"values":     sample.Values().AsRaw(),
			"times":      append([]uint64{}, sample.TimestampsUnixNano().AsRaw()...),
			"frames":     d.frames(d.StackTable().At(int(sample.StackIndex()))),
		})
	}
	return samples
}

// Innermost first. Each has the attributes of its location and of its mapping.
func (d dictionary) frames(stack pprofile.Stack) (frames []object) {
	for _, index := range stack.LocationIndices().All() {
		location := d.LocationTable().At(int(index))
		mapping := d.MappingTable().At(int(location.MappingIndex()))
		for _, line := range location.Lines().All() {
			function := d.FunctionTable().At(int(line.FunctionIndex()))
			frame := d.attributes(location.AttributeIndices(), mapping.AttributeIndices())
			frame["name"], frame["file"] = d.text(function.NameStrindex()), d.text(function.FilenameStrindex())
			frame["line"], frame["mapping"] = line.Line(), d.text(mapping.FilenameStrindex())
			frames = append(frames, frame)
		}
	}
	return frames
}

func (d dictionary) attributes(lists ...pcommon.Int32Slice) object {
	attributes := object{}
	for _, list := range lists {
		for _, index := range list.All() {
			attribute := d.AttributeTable().At(int(index))
			attributes[d.text(attribute.KeyStrindex())] = attribute.Value().AsRaw()
		}
	}
	return attributes
}

func (d dictionary) text(index int32) string {
	return d.StringTable().At(int(index))
}
