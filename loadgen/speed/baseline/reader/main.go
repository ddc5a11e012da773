// Command reader prints, as JSON Lines, a device's readings or their rollups from
// the table of the usual handler.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"log"
	"os"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/hotshard/hotshard/loadgen/internal/baseline"
)

func main() {
	table := flag.String("table", "", "the table")
	device := flag.String("device", "", "the device")
	step := flag.Duration("step", 0, "print rollups over windows of this length")
	flag.Parse()

	ctx := context.Background()
	awsConfig, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		log.Fatal(err)
	}
	reader := baseline.Reader{AWS: awsConfig, Table: *table, Device: *device}
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	if *step == 0 {
		err = reader.PrintReadings(ctx, out)
	} else {
		err = reader.PrintRollups(ctx, out, *step)
	}
	if err := errors.Join(err, out.Flush()); err != nil {
		log.Fatal(err)
	}
}
