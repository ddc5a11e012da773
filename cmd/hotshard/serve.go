package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/hotshard/hotshard/cmd/hotshard/internal/output"
	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/internal/service/local"
	"github.com/hotshard/hotshard/sandbox/bus"
	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/queue"
	"github.com/hotshard/hotshard/sandbox/stack"
)

func serveCommand(s *session) *cobra.Command {
	var (
		listen     string
		unlimited  bool
		parameters map[string]string
		settings   = slices.Concat(eventSettings, writeSettings, []app.Setting{app.OldestEventDays})
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the whole stack on loopback, in memory",
		Long: `Runs the real functions against a model of DynamoDB and SQS, with the tables, queues and
batch settings of template.yaml. One port serves both HTTP APIs and the AWS endpoints.
Other commands reach it with --local. Its data ends with the process. Standard error
has the functions' logs, and each order event as EventBridge would deliver it.`,
		Example: `  hotshard serve
  hotshard serve --device-field meta.serial --parameter BatchWindowSeconds=1
  curl http://127.0.0.1:4577/v1/devices/pump-7/latest
  aws --endpoint-url http://127.0.0.1:4577 sqs list-queues`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s.running = true
			if s.stack != "" {
				return wrongCall("serve runs a stack of its own, and takes no --stack")
			}
			for _, setting := range settings {
				if value := app.Settings(s.flagSettings).Or(app.Environment)(setting); value != "" {
					parameters[setting.Output()] = value
				}
			}
			if _, given := parameters["OrderEventBus"]; !given {
				parameters["OrderEventBus"] = "default"
			}
			return serve(cmd.Context(), listen, unlimited, parameters)
		},
	}
	cmd.Flags().StringVar(&listen, "listen", defaultListen, "loopback address and port; port 0 takes a free one")
	cmd.Flags().BoolVar(&unlimited, "unlimited", false, "lift DynamoDB's capacity limits, for bulk loads")
	cmd.Flags().StringToStringVar(&parameters, "parameter", map[string]string{}, "a template parameter, as `Name=value`")
	return s.uses(cmd, settings...)
}

func serve(ctx context.Context, address string, unlimited bool, parameters map[string]string) error {
	if err := checkLoopback("--listen", address); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; stop what is using the port, or choose another with --listen", err)
	}
	defer listener.Close()
	baseURL := "http://" + listener.Addr().String()

	cfg := model.Config{Seed: uint64(time.Now().UnixNano()), SQS: queue.Config{BaseURL: baseURL}}
	cfg.DynamoDB.Unlimited = unlimited
	sb := model.New(cfg)
	defer sb.Close()
	sb.Bus.Watch(func(e bus.Event) {
		line, _ := json.Marshal(e) // its detail has been checked
		output.Notef("%s", line)
	})
	deployment, err := sb.Deploy(ctx, stack.Config{Name: localStack, Parameters: parameters})
	if err != nil {
		return wrongCall("%w", err)
	}
	handler, err := local.Handler(sb, deployment, os.Stderr)
	if err != nil {
		return err
	}
	if _, err := local.Run(sb, deployment, os.Stderr); err != nil {
		return err
	}

	server := &http.Server{Handler: keepWebPagesOut(handler), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	fmt.Printf("hotshard is serving on %s\n", baseURL)
	output.Notef("Telemetry queue: %s", deployment.Queues[stack.TelemetryQueue].URL)
	if stream := deployment.Kinesis; stream != nil {
		output.Notef("Telemetry stream: %s", stream.Name)
	}
	flag := "--local"
	if address != defaultListen {
		flag += "=" + listener.Addr().String()
	}
	output.Notef("This is a model of AWS, and keeps its data in memory. Reach it with hotshard %s.", flag)
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// keepWebPagesOut refuses what a web page could ask through the user's browser: a
// post from another origin, or any request to a name of its own that it has
// pointed at this machine.
func keepWebPagesOut(next http.Handler) http.Handler {
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !isLoopback((&url.URL{Host: r.Host}).Hostname()) {
			http.Error(w, "hotshard serve answers only as localhost, or at a loopback address", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	}))
}
