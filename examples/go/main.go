// Expenses takes one expense claim from start to payment. See docs/workers-and-clients.md.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"google.golang.org/grpc/metadata"

	pb "example.com/expenses/gen/casework/v1"
)

var (
	lease       = seconds("LEASE_SECONDS", "30")
	paymentTime = seconds("PAYMENT_SECONDS", "0")
)

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	conn, err := connect(cmp.Or(os.Getenv("CASEWORK_SERVER"), "http://127.0.0.1:7470"))
	if err != nil {
		return err
	}
	defer conn.Close()
	cases, tasks, jobs := pb.NewCaseServiceClient(conn), pb.NewTaskServiceClient(conn), pb.NewJobServiceClient(conn)

	ctx := metadata.AppendToOutgoingContext(context.Background(),
		"authorization", "Bearer "+os.Getenv("CASEWORK_TOKEN"), "traceparent", os.Getenv("TRACEPARENT"))
	stopping, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer stop()

	started, err := cases.StartCase(ctx, &pb.StartCaseRequest{
		WorkflowId: "expense-claim",
		Input:      &pb.Json{Text: `{"employee": "ana", "amount": 250, "description": "Train to Porto"}`},
		RequestId:  newRequestID(),
	})
	if err != nil {
		return err
	}
	log.Printf("started %s", started.CaseId)

	// The first of the three to return stops the others.
	done := make(chan error)
	go func() { done <- Worker{jobs, "policy.check", checkPolicy, lease, 8}.Run(stopping) }()
	go func() { done <- Worker{jobs, "payment.send", sendPayment, lease, 8}.Run(stopping) }()
	go func() { done <- approveWhenAsked(stopping, cases, tasks, started.CaseId) }()
	first := <-done
	stop()
	if err := errors.Join(first, <-done, <-done); err != nil {
		return err
	}

	ended, err := cases.GetCase(ctx, &pb.GetCaseRequest{CaseId: started.CaseId})
	if err != nil {
		return err
	}
	outcome := ended.View.GetOutcome().GetOutcome()
	log.Printf("outcome: %s", cmp.Or(outcome, "none"))
	if outcome != "paid" {
		return errors.New("the claim was not paid")
	}
	return nil
}

func checkPolicy(_ context.Context, job *pb.Job) (any, error) {
	var claim struct{ Amount float64 }
	if err := json.Unmarshal([]byte(job.Inputs.GetText()), &claim); err != nil {
		return nil, err
	}
	return map[string]any{"inPolicy": claim.Amount <= 500}, nil
}

func sendPayment(ctx context.Context, job *pb.Job) (any, error) {
	log.Printf("paying %s", job.CaseId)
	// A job can come twice, so a real call to the bank would pass the idempotency key on.
	if err := sleep(ctx, paymentTime); err != nil {
		return nil, err
	}
	return map[string]any{"paymentId": "payment-" + job.IdempotencyKey}, nil
}

// approveWhenAsked returns when the case is over, or ctx ends.
func approveWhenAsked(ctx context.Context, cases pb.CaseServiceClient, tasks pb.TaskServiceClient, id string) error {
	changes, err := cases.WatchCase(ctx, &pb.WatchCaseRequest{CaseId: id})
	for err == nil {
		var change *pb.WatchCaseResponse
		change, err = changes.Recv()
		if task := change.GetView().GetBlockingInteraction(); task.GetKind() == pb.InteractionKind_INTERACTION_KIND_TASK {
			err = errors.Join(
				answer(ctx, tasks, task, `{"decision": "maybe", "approvedAmount": 250}`),
				answer(ctx, tasks, task, `{"decision": "approve", "approvedAmount": 250, "costCentre": "R&D"}`),
			)
		}
	}
	if errors.Is(err, io.EOF) || ctx.Err() != nil {
		return nil
	}
	return err
}

func answer(ctx context.Context, tasks pb.TaskServiceClient, task *pb.Interaction, values string) error {
	_, err := tasks.AnswerTask(metadata.AppendToOutgoingContext(ctx, "casework-as", "ben:managers"), &pb.AnswerTaskRequest{
		TaskId: task.TaskId, Etag: task.Etag, Values: &pb.Json{Text: values}, RequestId: newRequestID(),
	})
	violations := fieldErrors(err)
	if len(violations) == 0 {
		return err
	}
	for _, violation := range violations {
		log.Printf("refused %s: %s", violation.Field, violation.Description)
	}
	return nil
}

func seconds(variable, fallback string) time.Duration {
	length, err := time.ParseDuration(cmp.Or(os.Getenv(variable), fallback) + "s")
	if err != nil {
		log.Fatalf("%s: %v", variable, err)
	}
	return length
}
