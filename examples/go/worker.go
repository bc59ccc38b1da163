package main

import (
	"context"
	"encoding/json"
	"log"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "example.com/expenses/gen/casework/v1"
)

const (
	poll  = 20 * time.Second
	pause = time.Second
)

// Worker works the jobs of one type.
type Worker struct {
	Jobs pb.JobServiceClient
	Type string
	// Handle gives a job's outputs. Its context ends when the job is no longer this worker's.
	Handle      func(context.Context, *pb.Job) (any, error)
	Lease       time.Duration
	Concurrency int
}

// Run takes jobs until stop ends or leasing is refused, and then finishes and reports those in hand.
func (w Worker) Run(stop context.Context) error {
	ctx := context.WithoutCancel(stop)
	// A job is held, and its lease renewed, until its result has a receipt. Only this goroutine touches the map.
	held := map[string]context.CancelFunc{}
	leased, settled := make(chan []*pb.Job), make(chan string, w.Concurrency)
	results := make(chan *pb.JobResult, w.Concurrency)
	defer close(results)
	go w.report(ctx, results, settled)
	renewal := time.NewTicker(w.Lease / 3)
	defer renewal.Stop()

	var polling bool
	var refused error
	for {
		if !polling && refused == nil && stop.Err() == nil && len(held) < w.Concurrency {
			polling = true
			go func(room int) {
				var jobs []*pb.Job
				jobs, refused = w.take(stop, room)
				leased <- jobs
			}(w.Concurrency - len(held))
		}
		if !polling && len(held) == 0 {
			return refused
		}
		select {
		case jobs := <-leased:
			polling = false
			for _, job := range jobs {
				jobCtx, drop := context.WithCancel(ctx)
				held[job.Token] = drop
				go w.work(jobCtx, job, results, settled)
			}
		case token := <-settled:
			held[token]()
			delete(held, token)
		case <-renewal.C:
			w.renew(ctx, held)
		}
	}
}

// take makes one long poll. It returns an error only where asking again is useless.
func (w Worker) take(stop context.Context, room int) ([]*pb.Job, error) {
	ctx, cancel := context.WithTimeout(stop, poll+deadline)
	defer cancel()
	reply, err := w.Jobs.LeaseJobs(ctx, &pb.LeaseJobsRequest{
		Type: w.Type, MaxJobs: uint32(room), Wait: durationpb.New(poll), Lease: durationpb.New(w.Lease),
	})
	switch code := status.Code(err); {
	case code == codes.Unauthenticated || code == codes.PermissionDenied || code == codes.InvalidArgument:
		return nil, err
	case err != nil && stop.Err() == nil:
		log.Printf("cannot lease jobs: %v", err)
		sleep(stop, pause)
	}
	return reply.GetJobs(), nil
}

func (w Worker) work(ctx context.Context, job *pb.Job, results chan<- *pb.JobResult, settled chan<- string) {
	var text []byte
	output, err := w.Handle(ctx, job)
	if ctx.Err() != nil {
		log.Printf("dropped a %s job whose lease was lost", w.Type)
		settled <- job.Token
		return
	}
	if err == nil {
		text, err = json.Marshal(output)
	}
	// With OpenTelemetry, begin a span under the job's traceparent and send that span's own.
	result := &pb.JobResult{Token: job.Token, Traceparent: job.Traceparent}
	if err == nil {
		result.Result = &pb.JobResult_Output{Output: &pb.Json{Text: string(text)}}
	} else {
		result.Result = &pb.JobResult_Failure{Failure: &pb.JobFailure{Error: err.Error()}}
	}
	results <- result
}

func (w Worker) renew(ctx context.Context, held map[string]context.CancelFunc) {
	if len(held) == 0 {
		return
	}
	request := &pb.RenewLeasesRequest{Lease: durationpb.New(w.Lease)}
	for token := range held {
		request.Tokens = append(request.Tokens, token)
	}
	reply, err := w.Jobs.RenewLeases(ctx, request)
	if err != nil {
		log.Printf("cannot renew leases: %v", err)
	}
	for _, token := range reply.GetLostTokens() {
		held[token]()
	}
}

// report keeps one call in flight. Results that come meanwhile share the next.
func (w Worker) report(ctx context.Context, results <-chan *pb.JobResult, settled chan<- string) {
	for first := range results {
		batch := []*pb.JobResult{first}
		for len(results) > 0 {
			batch = append(batch, <-results)
		}
		for batch = w.send(ctx, batch, settled); len(batch) > 0; batch = w.send(ctx, batch, settled) {
			time.Sleep(pause)
		}
	}
}

// send returns the results to send again, which is always safe.
func (w Worker) send(ctx context.Context, batch []*pb.JobResult, settled chan<- string) (again []*pb.JobResult) {
	reply, err := w.Jobs.ReportJobs(ctx, &pb.ReportJobsRequest{Results: batch})
	if err != nil {
		log.Printf("cannot report jobs: %v", err)
		return batch
	}
	for i, receipt := range reply.Receipts {
		if code := receipt.Refusal.GetCode(); code == "overloaded" || code == "unavailable" {
			again = append(again, batch[i])
			continue
		}
		if trouble := receipt.Refusal.GetMessage() + receipt.Rejection; trouble != "" {
			log.Printf("a %s result was not used: %s", w.Type, trouble)
		}
		settled <- receipt.Token
	}
	return again
}
