// Calls tensord with nothing but stubs generated from its .proto files. run.sh builds and runs it.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"google.golang.org/grpc"

	pb "tensord/v1"
)

func vector(values ...float32) *pb.TensorProto {
	size := &pb.TensorShapeProto_Dim{Size: int64(len(values))}
	return &pb.TensorProto{
		Dtype:       pb.DataType_DT_FLOAT,
		TensorShape: &pb.TensorShapeProto{Dim: []*pb.TensorShapeProto_Dim{size}},
		FloatVal:    values,
	}
}

// The values are complete only once the stream has ended without an error.
func execute(client pb.ComputeClient, request *pb.ExecuteRequest) ([]float32, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	chunks, err := client.Execute(ctx, request)
	if err != nil {
		return nil, err
	}
	var values []float32
	for {
		chunk, err := chunks.Recv()
		if err == io.EOF {
			return values, nil
		}
		if err != nil {
			return nil, err
		}
		values = append(values, chunk.Tensor.FloatVal...)
	}
}

func main() {
	address := os.Getenv("TENSORD_ADDRESS")
	if address == "" {
		address = "localhost:50051"
	}
	connection, err := grpc.Dial(address, grpc.WithInsecure())
	if err != nil {
		log.Fatal(err)
	}
	defer connection.Close()

	values, err := execute(pb.NewComputeClient(connection), &pb.ExecuteRequest{
		Kernel: "Minimum",
		Inputs: map[string]*pb.TensorProto{"a": vector(1, 5, 3), "b": vector(2)},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(values)
}
