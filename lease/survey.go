package lease

import (
	"context"
	"crypto/tls"
	"net"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

const (
	// surveyStagger lets an earlier address win among those that are about as near.
	surveyStagger = 50 * time.Millisecond
	// surveyTurn is how long an address that took the connection and is silent holds up the next.
	surveyTurn    = time.Second
	surveyTimeout = 5 * time.Second
)

// Answer is what Check found at one address.
type Answer struct {
	URL   string
	Err   error
	Clock GateClock
	// BoardApproved answers [AsNewBoard].
	BoardApproved bool
}

// Survey checks each address on a connection of its own. The channel gets the
// answers as they come, and is closed after the last. A nil config means plain text.
//
// Dead addresses are waited for all at once. The others take turns: most lead to
// the same gate, for which handshakes are dear, and which limits a host's connections.
func Survey(ctx context.Context, urls []string, config *tls.Config, host string) <-chan Answer {
	answers, turn := make(chan Answer, len(urls)), make(chan struct{}, 1)
	var running sync.WaitGroup
	for i, url := range urls {
		running.Go(func() {
			select {
			case <-time.After(time.Duration(i) * surveyStagger):
			case <-ctx.Done():
			}
			answer := Answer{URL: url, Err: listens(ctx, url)}
			if answer.Err == nil {
				turn <- struct{}{}
				pass := sync.OnceFunc(func() { <-turn })
				defer pass()
				defer time.AfterFunc(surveyTurn, pass).Stop()
				header, err := checkAt(ctx, url, config, host)
				answer.Err, answer.Clock, answer.BoardApproved = err, readGateClock(header), err == nil && boardApproved(header)
			}
			answers <- answer
		})
	}
	go func() {
		running.Wait()
		close(answers)
	}()
	return answers
}

func listens(ctx context.Context, url string) error {
	_, address, _ := strings.Cut(url, "://")
	conn, err := (&net.Dialer{Timeout: surveyTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}

func checkAt(ctx context.Context, url string, config *tls.Config, host string) (metadata.MD, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	client, err := Dial([]string{url}, config)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	var header metadata.MD
	err = Check(ctx, client, host, grpc.Header(&header))
	return header, err
}
