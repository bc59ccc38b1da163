package main

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
)

const (
	// deadline bounds a call, beyond any wait that it asks for.
	deadline = 10 * time.Second
	attempts = 5
)

// connect uses Dial and WithInsecure, which every 1.x release of grpc-go has. From 1.63 on, prefer NewClient.
func connect(url string) (*grpc.ClientConn, error) {
	scheme, address, _ := strings.Cut(url, "://")
	security := grpc.WithInsecure()
	if scheme == "https" {
		security = grpc.WithTransportCredentials(credentials.NewTLS(nil))
	}
	return grpc.Dial(address, security, grpc.WithUnaryInterceptor(retry))
}

// retry sends the same message again, request id included, so a command that did commit is not applied twice.
// It also gives a deadline to a call that has none.
func retry(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn,
	invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, deadline)
		defer cancel()
	}
	for attempt := 1; ; attempt++ {
		err := invoke(ctx, method, request, reply, conn, options...)
		code := status.Code(err)
		retryable := code == codes.Unavailable || code == codes.Unknown || code == codes.ResourceExhausted
		if !retryable || attempt == attempts || sleep(ctx, 100*time.Millisecond<<attempt) != nil {
			return err
		}
	}
}

// fieldErrors is empty unless the call was refused as validation_failed.
func fieldErrors(err error) []*errdetails.BadRequest_FieldViolation {
	for _, detail := range status.Convert(err).Details() {
		if badRequest, ok := detail.(*errdetails.BadRequest); ok {
			return badRequest.GetFieldViolations()
		}
	}
	return nil
}

func newRequestID() string {
	id := make([]byte, 16)
	rand.Read(id)
	return hex.EncodeToString(id)
}

// sleep returns early, with an error, if ctx ends.
func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
