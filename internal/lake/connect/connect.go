// Package connect builds syncers from settings. It loads the AWS configuration
// when a request first needs it, and shares its clients among all tables.
package connect

import (
	"context"
	gosync "sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/internal/aws/awsconfig"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/maintain"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// Connector is safe for concurrent use.
type Connector struct {
	options awsconfig.Options

	// loaded is by the region that was asked for.
	loaded   memo[string, aws.Config]
	sessions memo[signer, aws.CredentialsProvider]
	account  atomic.Pointer[string]

	s3     clients[storage.S3Options, *storage.S3]
	glue   clients[catalog.GlueOptions, *catalog.Glue]
	athena clients[catalog.AthenaOptions, *catalog.Athena]
}

// New does no I/O.
func New(options awsconfig.Options) *Connector { return &Connector{options: options} }

// Syncer returns a syncer for the table at url.
func (c *Connector) Syncer(url string, access config.Access) *sync.Syncer {
	return &sync.Syncer{
		Store: c.StoreFor(url, access),
		OpenCatalog: func(ctx context.Context, target sync.Target) (catalog.Catalog, error) {
			if target.Catalog == plan.Athena {
				options := catalog.AthenaOptions{
					WorkGroup:      access.WorkGroup,
					OutputLocation: access.OutputLocation,
					CatalogID:      target.CatalogID,
				}
				// Athena writes its results with the caller's credentials, wherever the workgroup keeps them.
				return c.athena.get(ctx, c, unconfined(access.Catalog), options, catalog.NewAthena)
			}
			options := catalog.GlueOptions{CatalogID: target.CatalogID}
			return c.glue.get(ctx, c, confined(access.Catalog), options, catalog.NewGlue)
		},
		Caller: sync.Caller{
			Account: access.Catalog.Role.Account(),
			Find:    func(ctx context.Context) (string, error) { return c.ownAccount(ctx, access.Catalog.Region) },
		},
	}
}

// Maintainer returns a maintainer for the table at url. Only its store lets a role change data and logs.
func (c *Connector) Maintainer(url string, access config.Access) *maintain.Maintainer {
	m := &maintain.Maintainer{Store: c.store(url, unconfined(access.Bucket), access.S3), Syncer: c.Syncer(url, access)}
	if access.DynamoDBTable != "" {
		asBucket := func(ctx context.Context) (aws.Config, error) { return c.AWSAs(ctx, access.Bucket) }
		m.DynamoDB = &maintain.DynamoDB{Table: access.DynamoDBTable, Config: asBucket}
	}
	return m
}

// StoreFor returns the store for working on the table, folder or file at url.
//
// It has one role for all that a log names, such as a shallow clone's files. Whoever can
// write one log must not be able to have another role's files copied into their table.
func (c *Connector) StoreFor(url string, access config.Access) storage.Store {
	return c.store(url, confined(access.Bucket), access.S3)
}

func (c *Connector) store(url string, s signer, options storage.S3Options) storage.Store {
	return byScheme(storage.IsLocal(url), func(ctx context.Context) (storage.Store, error) {
		return c.s3.get(ctx, c, s, options, storage.NewS3)
	})
}

// clients keeps one client for each signer and set of options.
type clients[Options comparable, Client any] struct {
	made memo[clientKey[Options], Client]
}

type clientKey[Options comparable] struct {
	signer  signer
	options Options
}

func (all *clients[Options, Client]) get(
	ctx context.Context, c *Connector, s signer, options Options, build func(aws.Config, Options) Client,
) (Client, error) {
	return all.made.get(clientKey[Options]{s, options}, func() (none Client, _ error) {
		cfg, err := c.configure(ctx, s)
		if err != nil {
			return none, err
		}
		return build(cfg, options), nil
	})
}

// memo makes the value of each key once. It keeps an error too, so it is not for what takes a request.
type memo[Key comparable, Value any] struct {
	mutex gosync.Mutex
	made  map[Key]func() (Value, error)
}

func (m *memo[Key, Value]) get(key Key, build func() (Value, error)) (Value, error) {
	m.mutex.Lock()
	if m.made == nil {
		m.made = map[Key]func() (Value, error){}
	}
	if m.made[key] == nil {
		m.made[key] = gosync.OnceValues(build)
	}
	once := m.made[key]
	m.mutex.Unlock()
	return once()
}
